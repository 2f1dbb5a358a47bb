/* The names of things on the bus. proto/ says what travels on each. */
#ifndef RUNTIME_SUBJECTS_H
#define RUNTIME_SUBJECTS_H

#define SUBJECT_STATUS "ferrule.status"
#define SUBJECT_ADMIN "ferrule.admin"
#define SUBJECT_KEY_REQUEST "ferrule.gkd.request"
#define SUBJECT_KEY_NOTICE "ferrule.gkd.notice"
#define SUBJECT_KEY_ANNOUNCE "ferrule.gkd.announce" /* asks keyd to repeat its notices */
#define SUBJECT_REFUSALS "ferrule.refusals"
#define SUBJECT_ANOMALYD_ALIVE "ferrule.anomalyd.alive"

/* Streams, each with its subject. One that ends in a dot is a prefix. */
#define STREAM_KEYS "FERRULE_KEYS"
#define SUBJECT_KEYS "ferrule.keys"
#define STREAM_AUDIT "FERRULE_AUDIT"
#define SUBJECT_AUDIT "ferrule.audit"
#define STREAM_TELEMETRY "FERRULE_TELEMETRY"
#define SUBJECT_TELEMETRY "ferrule.telemetry."
#define STREAM_COMMANDS "FERRULE_COMMANDS"
#define SUBJECT_COMMANDS "ferrule.commands."
#define STREAM_INCIDENTS "FERRULE_INCIDENTS"
#define SUBJECT_INCIDENTS "ferrule.incidents."
#define STREAM_ALERT_ORDERS "FERRULE_ALERT_ORDERS"
#define SUBJECT_ALERT_ORDERS "ferrule.alerts.orders"
#define STREAM_MODELS "FERRULE_MODELS"
#define SUBJECT_MODELS "ferrule.models."
#define STREAM_LEASES "FERRULE_LEASES"
#define SUBJECT_LEASES "ferrule.leases."
#define STREAM_CHECKPOINTS "FERRULE_CHECKPOINTS"
#define SUBJECT_CHECKPOINTS "ferrule.checkpoints."

/* For jobs. The service's name follows each: FERRULE_JOBS_VULND, ferrule.jobs.vulnd.CLIENT.ID */
#define STREAM_JOBS "FERRULE_JOBS_"
#define SUBJECT_JOBS "ferrule.jobs."
#define STREAM_UPLOADS "FERRULE_UPLOADS_"
#define SUBJECT_UPLOADS "ferrule.uploads."
#define STREAM_RESULTS "FERRULE_RESULTS_"
#define SUBJECT_RESULTS "ferrule.results."
#define SUBJECT_WORKERS "ferrule.workers."
#define CONSUMER_WORKERS "workers"

#endif
