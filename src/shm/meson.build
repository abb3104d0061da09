library_sources += files('block.c', 'distance.c', 'doorbell.c', 'handoff.c', 'heap.c', 'lane.c', 'pair.c', 'read.c', 'watch.c', 'write.c', 'shm.c', 'transfer.c')
