/* Apart from the rest, so that a program which loads no model links none of the lab's. */
#include "services/anomalyd/detect/monitor_private.h"

void monitor_use_model(monitor *watcher, struct lab_model *model)
{
    series_settings *settings = &watcher->context.settings;
    settings->model = model;
    settings->model_sensor = model ? lab_model_sensor(model) : NULL;
    settings->model_span = model ? (int)lab_model_span(model) : 0;
    settings->model_judge = lab_model_judge;
}
