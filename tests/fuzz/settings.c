/* An environment, one variable to a line. Whatever it says, each setting ends up within its range. */
#include "util/settings.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = as_text(data, size), *environment[9];
    struct text messages = {0};
    cut_up(text, "\n", environment, 8);
    settings_read(environment, &messages, &messages);
    for (const struct setting *setting = setting_table; setting < setting_table + setting_count; setting++) {
        setting_format(setting, &messages);
        if (setting->type == SETTING_NUMBER || setting->type == SETTING_SIZE) {
            int64_t value = *(int64_t *)setting->value;
            assert(value == SETTING_AUTO || (value >= setting->least && value <= setting->most));
        }
    }
    assert(settings.channels[0]);
    free(messages.chars);
    free(text);
    return 0;
}
