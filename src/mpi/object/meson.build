library_sources += files('attribute.c', 'communicator.c', 'errhandler.c', 'error_class.c', 'group.c', 'handle.c')
