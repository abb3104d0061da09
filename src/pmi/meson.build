library_sources += files(
  'channels.c', 'compare.c', 'exchange.c', 'fingerprint.c', 'launcher.c', 'line.c', 'place.c', 'pmi1.c',
  'ranks.c', 'record.c', 'survey.c', 'verdict.c', 'wireup.c',
)

pmix = dependency('pmix', required: get_option('pmix'), include_type: 'system')
if pmix.found()
  library_sources += files('pmix.c')
  library_deps += [
    pmix.partial_dependency(compile_args: true, includes: true),
    declare_dependency(compile_args: '-DHAVE_PMIX'),
  ]
endif
