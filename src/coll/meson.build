coll_sources = files(
  'allgather.c', 'alltoall.c', 'bcast.c', 'board.c', 'board_life.c', 'disagree.c', 'finalize.c', 'fold.c',
  'gather.c', 'plan.c', 'pool.c', 'reduce.c', 'team.c', 'visit.c', 'visit_reduce.c',
)
library_sources += coll_sources
