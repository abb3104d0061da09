library_sources += files(
  'addresses.c', 'connect.c', 'failure.c', 'receive.c', 'send.c', 'tcp.c', 'transfer.c', 'wire.c',
)
