/* Who may use which subjects: a NATS user for each service, and one for each client. */
#ifndef CLI_BUS_USERS_H
#define CLI_BUS_USERS_H

#include "services/cli/site.h"

/* Texts that end with NULL, for the tables of users and of what each is given. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Appends NATS's "authorization" block. */
void bus_users_write(GString *text, const site *home);

/* Whether one of Ferrule's own users has that name. */
bool bus_users_is_own(const char *name);

/* Gives each of those a password, unless it has one. */
void bus_users_draw_passwords(site *home);

#endif
