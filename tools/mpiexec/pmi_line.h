/* One request of the PMI-1 wire protocol. */
#ifndef MPIEXEC_PMI_LINE_H
#define MPIEXEC_PMI_LINE_H

/* Each includes the NUL. */
enum { PMI_NAME_MAX = 256, PMI_KEY_MAX = 64, PMI_VALUE_MAX = 1024, PMI_LINE_MAX = 2048 };

/* Fields that the line lacks are empty. */
struct pmi_request {
    const char *command, *version, *key, *value, *exit_code;
};

/* Cuts up `line`, which has no newline. Returns NULL, or what is wrong. Makes no system call. */
const char *parse_pmi_line(struct pmi_request *request, char *line);

#endif
