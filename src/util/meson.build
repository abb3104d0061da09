util_sources = files('clock.c', 'copy.c', 'load.c', 'memory.c', 'report.c', 'settings.c', 'text.c')
library_sources += util_sources
