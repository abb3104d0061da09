library_sources += files('stats.c', 'timeline.c')
