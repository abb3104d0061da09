library_sources += files(
  'buffered.c', 'complete.c', 'exchange.c', 'finish.c', 'operation.c', 'persistent.c', 'probe.c', 'receive.c',
  'send.c',
)
