/* A deployment's folder when its services run in Kubernetes: it holds the secrets, and the Secrets
 * that the Helm chart mounts are written from it. */
#ifndef CLI_KUBERNETES_H
#define CLI_KUBERNETES_H

#include "services/cli/site.h"

#define KUBERNETES_SECRETS_FILE "secrets.yaml"

static inline bool kubernetes_is_site(const site *home)
{
    return site_setting(home, "release") != NULL;
}

/* At which devices reach one of the chart's Services. */
char *kubernetes_url(const site *home, const char *scheme, const char *component, int port);

/* Makes whatever secret is missing, renews the certificates, and writes the Secrets and the
 * command's own configuration. */
MUST_CHECK bool kubernetes_write(const site *home, ferrule_error *error);

#endif
