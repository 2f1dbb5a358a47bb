/* The lab's data source: columns of readings from tables. */
#ifndef LAB_SENSORS_H
#define LAB_SENSORS_H

#include "common/io/table.h"
#include "services/anomalyd/lab/windows.h"

enum { SENSOR_MAX_READINGS = 5000000 };

/* The column of readings with that name. `name` may be NULL if the table has only one. */
MUST_CHECK bool sensor_find(const table *input, const char *path, const char *name, size_t *column,
                            ferrule_error *error);

/* Appends the current row's reading, NaN if it is missing, to an array of doubles. */
MUST_CHECK bool sensor_take(const table *input, const char *path, size_t column, GArray *readings,
                            ferrule_error *error);

typedef struct {
    const char *name; /* as sensor_find takes it */
    bool optional;    /* a table that lacks it is no error */
    GArray *readings; /* of doubles; appended to */
    char **found;     /* if not NULL, gets the column's name, to free with g_free */
} sensor_request;

/* Reads several columns in one pass. A NaN goes between the readings and any already there. */
MUST_CHECK bool sensors_read(const char *path, const sensor_request *requests, size_t count,
                             ferrule_error *error);

GArray *sensor_readings_new(void);
stretch sensor_stretch(const GArray *readings);

/* Fails, naming `what`, if the readings hold no whole window. */
MUST_CHECK bool sensor_check_testable(stretch readings, const char *what, ferrule_error *error);

#endif
