coll_sources = files(
  'allgather.c', 'alltoall.c', 'bcast.c', 'disagree.c', 'fold.c', 'gather.c', 'plan.c', 'pool.c', 'reduce.c',
  'team.c',
)
library_sources += coll_sources
