/* Incidents as people see them: the open and close of each folded into one alert, with what
 * administrators have said about them. */
#ifndef ANOMALYD_ALERT_BOOK_H
#define ANOMALYD_ALERT_BOOK_H

#include "common/runtime/admin.h"
#include "common/runtime/follower.h"

#define PERMIT_ACK "alert.ack"   /* the object is an incident's id */
#define PERMIT_MUTE "alert.mute" /* the object is a topic filter; `until_ms` of 0 ends the mute */

typedef struct {
    pb_incident *incident;      /* its latest event */
    follower_position position; /* of that event */
    char *first_kind;           /* the closing event may name the fault better */
} alert;

typedef struct {
    /* For each event, in order, once every order stored so far has been read. May be NULL. */
    void (*on_event)(void *context, const alert *changed);
    void *context;
} alert_book_options;

typedef struct alert_book alert_book;

/* Reads both streams from their start, on the loop, and goes on following them. */
alert_book *alert_book_new(const admin_session *session, uv_loop_t *loop,
                           const alert_book_options *options);
void alert_book_free(alert_book *book);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(alert_book, alert_book_free)

bool alert_book_has_caught_up(const alert_book *book);

/* What is stored now, on a loop of its own. NULL if NATS stays out of reach. */
MUST_CHECK alert_book *alert_book_read(const admin_session *session, ferrule_error *error);

/* Runs the loop until it has caught up, or until NATS has been out of reach for a few seconds. */
MUST_CHECK bool alert_book_catch_up(alert_book *book, ferrule_error *error);

/* For a program that runs for months: drops the closed alerts, once they are worth a pass. */
void alert_book_drop_closed(alert_book *book);

/* Of alert, in the order they opened. */
const GPtrArray *alert_book_alerts(const alert_book *book);

/* NULL if there is none with that id. */
const alert *alert_book_find(const alert_book *book, const char *id);

/* Who acknowledged it, or NULL. */
const char *alert_book_acknowledger(const alert_book *book, const pb_incident *incident);

/* Whether a mute covered it at that time. Only the latest order for each filter counts. */
bool alert_book_is_muted(const alert_book *book, const pb_incident *incident, int64_t time_ms);

/* The mutes in force, as borrowed pb_permit, by filter. Free the list with g_list_free. */
GList *alert_book_mutes(const alert_book *book, int64_t now_ms);

/* Has keyd sign an order, and stores it. */
MUST_CHECK bool alert_book_give_order(admin_session *session, const pb_permit *order,
                                      ferrule_error *error);

#endif
