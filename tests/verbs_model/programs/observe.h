/* Lets an MPI program read what the model has counted. */
#ifndef VERBS_MODEL_OBSERVE_H
#define VERBS_MODEL_OBSERVE_H

#include "check.h"
#include "verbs_model/counts.h"
#include <dlfcn.h>

static inline struct counts observe(void)
{
    void *model = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);
    const struct counts *counts = model ? dlsym(model, "verbs_model_counts") : NULL;
    CHECK(counts);
    return *counts;
}

#endif
