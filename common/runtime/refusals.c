#include "common/runtime/refusals.h"

enum { MAX_NAMED = 256 };

void refusals_note(pb_refusals **pending, bool of_joins, const char *topic, const char *sender,
                   const char *reason)
{
    pb_refusals *all = *pending = *pending ? *pending : pb_refusals_new();
    if (all->n_refusals <= MAX_NAMED) {
        bool is_named = all->n_refusals < MAX_NAMED;
        pb_refusal *one = pb_refusal_new();
        one->of_joins = of_joins;
        message_set_text(&one->topic, is_named && topic ? topic : "");
        message_set_text(&one->sender, is_named && sender ? sender : "");
        message_set_text(&one->reason, is_named ? reason : "");
        MESSAGE_APPEND(all, refusals, one);
    }
    all->refusals[all->n_refusals - 1]->count++;
}

void refusals_send(pb_refusals **pending, bus *link)
{
    g_autoptr(pb_refusals) all = g_steal_pointer(pending);
    if (all)
        bus_publish(link, SUBJECT_REFUSALS, NULL, all);
}
