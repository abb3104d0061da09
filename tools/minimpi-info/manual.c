/* Writes docs/settings.md from the table of settings. */
#include "info.h"

#include "util/settings.h"
#include <inttypes.h>
#include <stdio.h>

static void print_values(const struct setting *setting)
{
    if (setting->choices) {
        printf("%s of `%s`", setting->type == SETTING_LIST ? "some" : "one", setting->choices);
    } else if (setting->type == SETTING_TEXT) {
        printf("text");
    } else if (setting->type == SETTING_SWITCH) {
        printf("0 or 1");
    } else {
        printf("%" PRId64 " to %" PRId64 "%s", setting->least, setting->most,
               setting->type == SETTING_SIZE ? " bytes" : "");
    }
}

void print_settings_manual(void)
{
    puts(
        "# Settings\n\n"
        "<!-- Made by: minimpi-info --settings > docs/settings.md -->\n\n"
        "Settings are environment variables, read in `MPI_Init`. `minimpi-info` shows the values in force.\n\n"
        "| Setting | Values | Default | Meaning |\n"
        "|---|---|---|---|");
    for (const struct setting *setting = setting_table; setting < setting_table + setting_count; setting++) {
        printf("| `%s` | ", setting->name);
        print_values(setting);
        printf(setting->fallback[0] ? " | `%s` | " : " | %s | ",
               setting->fallback[0] ? setting->fallback : "unset");
        printf("%s%s |\n", setting->help, setting->shared ? " All ranks must agree." : "");
    }
    puts(
        "\nBlanks around a value are ignored, and so is letter case except in text. An empty value means the default.\n"
        "Sizes take K, M or G, in powers of 1024. For 0 and 1 you may write no and yes, off and on, or false and true.\n\n"
        "A malformed value stops the job, and an unknown `MINIMPI_` name draws a warning with the nearest right one.\n"
        "[Troubleshooting](troubleshooting.md#settings) shows both messages.");
}
