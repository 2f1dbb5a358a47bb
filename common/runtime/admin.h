/* A command's way to a deployment: its client.yaml, the bus, and signed commands to keyd. */
#ifndef RUNTIME_ADMIN_H
#define RUNTIME_ADMIN_H

#include <ferrule/v1/admin.pb-c.h>

#include "common/runtime/bus.h"
#include "common/runtime/command.h"

MESSAGE_TYPE(AddMember, add_member)
MESSAGE_TYPE(AdminCommand, admin_command)
MESSAGE_TYPE(AdminResult, admin_result)
MESSAGE_TYPE(Administrator, administrator)
MESSAGE_TYPE(AuditBatch, audit_batch)
MESSAGE_TYPE(AuditHead, audit_head)
MESSAGE_TYPE(AuditRecord, audit_record)
MESSAGE_TYPE(Change, change)
MESSAGE_TYPE(DeploymentReport, deployment_report)
MESSAGE_TYPE(GroupReport, group_report)
MESSAGE_TYPE(GroupSettings, group_settings)
MESSAGE_TYPE(MemberReport, member_report)
MESSAGE_TYPE(RightsReport, rights_report)
MESSAGE_TYPE(Schedule, schedule)
MESSAGE_TYPE(SetRights, set_rights)

#define CHANGE(name) FERRULE__V1__CHANGE__KIND_##name
#define METHOD(name) FERRULE__V1__METHOD__METHOD_##name
#define AUTH(name) FERRULE__V1__AUTH__AUTH_##name
#define MEMBER_KIND(name) FERRULE__V1__MEMBER_KIND__MEMBER_KIND_##name
#define ROLE(name) FERRULE__V1__ROLE__ROLE_##name

/* The keys by which everyone knows a deployment. They are public, and never change. */
typedef struct {
    uint8_t id[DEPLOYMENT_ID_SIZE];
    uint8_t agreement[CRYPTO_PUBLIC_SIZE];
    uint8_t anchor[CRYPTO_PUBLIC_SIZE]; /* signs results, permits, the audit head and the journal */
} deployment_keys;

/* An administrator's file. */
typedef struct {
    deployment_keys deployment;
    crypto_signer signer;
} admin_credential;

void admin_credential_draw_key(admin_credential *credential);
MUST_CHECK bool admin_credential_load(const char *path, admin_credential *credential,
                                      ferrule_error *error);
MUST_CHECK bool admin_credential_save(const char *path, const char *name,
                                      const admin_credential *credential, ferrule_error *error);

/* What new members are told about their broker. */
typedef struct {
    char *url;
    char *username;
    char *password;
    char *ca_file;
    char *coap; /* the URL of coap-edge */
} admin_broker_config;

typedef struct {
    bus_config bus;
    admin_broker_config broker;
    char *administrator;
} admin_config;

typedef struct {
    admin_config config;
    admin_credential credential;
    bus *link;
} admin_session;

#define ADMIN_CONFIG_FILE "config/client.yaml"

/* Reads the folder's configuration and credential, without connecting. */
MUST_CHECK admin_session *admin_open_offline(const char *directory, ferrule_error *error);
MUST_CHECK admin_session *admin_open(const char *directory, ferrule_error *error);
void admin_close(admin_session *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(admin_session, admin_close)

/* command_run, for a command that needs the deployment. */
typedef bool (*admin_action)(admin_session *session, command_line *line, void *context,
                             ferrule_error *error);
int admin_run(const command_syntax *syntax, int argc, char **argv, admin_action act, void *context);

/* Adds an empty change of that kind to an owning command, for the caller to fill in. */
pb_change *admin_add_change(pb_admin_command *order, Ferrule__V1__Change__KindCase kind);

/* Dates, signs and sends the command, and tries again for a while if keyd is away. NULL if it was
 * not carried out; if one change was to blame, `*failed_change` (optional) counts it from 1. */
MUST_CHECK pb_admin_result *admin_send(admin_session *session, pb_admin_command *order,
                                       uint32_t *failed_change, ferrule_error *error);

/* Has keyd check the administrator's role, record the order and sign it. */
MUST_CHECK pb_signed *admin_get_permit(admin_session *session, const pb_permit *order,
                                       ferrule_error *error);

#endif
