#include "pmi_line.h"

#include <string.h>

const char *parse_pmi_line(struct pmi_request *request, char *line)
{
    *request = (struct pmi_request){"", "", "", "", ""};
    while (line && *(line += strspn(line, " "))) {
        const char *name = strsep(&line, "=");
        if (!line || strchr(name, ' '))
            return "a word is not NAME=VALUE";
        /* These two come last and may hold spaces. */
        const char *value = strsep(&line, !strcmp(name, "value") || !strcmp(name, "message") ? "" : " ");
        if (!strcmp(name, "cmd"))
            request->command = value;
        else if (!strcmp(name, "pmi_version"))
            request->version = value;
        else if (!strcmp(name, "key"))
            request->key = value;
        else if (!strcmp(name, "value"))
            request->value = value;
        else if (!strcmp(name, "exitcode"))
            request->exit_code = value;
    }
    if (strlen(request->key) >= PMI_KEY_MAX || strlen(request->value) >= PMI_VALUE_MAX)
        return "the key or value is too long";
    return *request->command ? NULL : "there is no cmd=";
}
