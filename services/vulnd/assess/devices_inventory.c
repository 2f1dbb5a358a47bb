/* An inventory: a table with a device on each row, under whatever headings its keeper chose. */
#include "services/vulnd/assess/devices.h"
#include "services/vulnd/data/rows.h"

enum { NAME, VENDOR, MODEL, FIRMWARE, CPE, TEXT, FIELD_COUNT };

static const char *const headers[FIELD_COUNT] = {
    [NAME] =
        "name|devicename|assetname|hostname|host|asset|assettag|assetid|tag|device|deviceid|id|"
        "ip|ipaddress|address",
    [VENDOR] = "vendor|vendorname|manufacturer|manufacturername|make|maker|brand|mfr|mfg|oem|"
               "hersteller|supplier",
    [MODEL] = "model|modelname|modelnumber|modelno|devicemodel|product|productname|modell|"
              "partnumber",
    [FIRMWARE] = "firmware|firmwareversion|fw|fwversion|firmwarerev|firmwarerevision|fwrev|"
                 "currentfirmware|installedfirmware|firmwareinstalled|firmwarestand|fwstand|"
                 "softwareversion|swversion|version|osversion",
    [CPE] = "cpe|cpename|cpe23",
    [TEXT] = "description|text|notes|comment|comments",
};

/* A plain "Version" may be the hardware's, and would then rule out the wrong CVEs. */
static bool check_firmware(const rows *input, int chosen, const char *name, ferrule_error *error)
{
    int other = rows_find(input, "*firmware*|fw*");
    return chosen < 0 || other < 0 || chosen != rows_find(input, "version") ||
           error_set(error, FERRULE_INVALID,
                     "%s: either column %d or column %d may hold the firmware's version; name the "
                     "right one \"firmware\"",
                     name, chosen + 1, other + 1);
}

bool devices_read_inventory(device_list *devices, bytes content, const char *name,
                            ferrule_error *error)
{
    g_autoptr(GString) text = g_string_new_len((const char *)content.data, (gssize)content.size);
    g_autoptr(rows) input = rows_open(text, name, error);
    if (!input)
        return false;
    int columns[FIELD_COUNT];
    for (size_t field = 0; field < FIELD_COUNT; field++)
        columns[field] = rows_find(input, headers[field]);
    if (columns[MODEL] < 0 && columns[CPE] < 0 && columns[TEXT] < 0)
        return error_set(error, FERRULE_INVALID,
                         "%s has no column named model, cpe or description; start it with a header "
                         "such as: name,vendor,model,firmware",
                         name);
    if (!check_firmware(input, columns[FIRMWARE], name, error))
        return false;
    table_step step;
    while ((step = rows_next(input, error)) == TABLE_ROW) {
        const char *cells[FIELD_COUNT];
        size_t filled = 0;
        for (size_t field = 0; field < FIELD_COUNT; field++)
            filled += *(cells[field] = rows_text(input, columns[field])) != '\0';
        device item = {cells[NAME], cells[VENDOR], cells[MODEL], cells[FIRMWARE],
                       cells[CPE],  cells[TEXT],   false};
        if (filled && !device_list_add(devices, item, error))
            return error_set(error, error->status, "%s, line %zu: %s", name, rows_line(input),
                             error->message);
    }
    return step == TABLE_END;
}
