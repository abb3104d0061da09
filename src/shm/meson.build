library_sources += files('doorbell.c', 'handoff.c', 'heap.c', 'lane.c', 'ring.c', 'shm.c', 'transfer.c')
