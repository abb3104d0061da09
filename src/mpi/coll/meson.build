library_sources += files('arguments.c', 'bcast.c', 'exchange.c', 'gather.c', 'neighbor.c', 'reduce.c')
