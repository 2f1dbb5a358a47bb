/* Whom the deployment trusts: administrators, and certificate authorities. */
#include "services/keyd/cli/administrators.h"

#include <unistd.h>

#include "common/sdk/member/certificate.h"
#include "services/keyd/cli/commands.h"
#include "services/keyd/cli/enrolment.h"
#include "services/keyd/cli/orders.h"

static const char *const roles[] = {"admin", "read-only", NULL};

typedef struct {
    char *role, *out;
} add_options;

bool administrators_parse_role(const char *text, uint32_t *role, ferrule_error *error)
{
    return orders_parse_choice("--role", text, roles, role, error);
}

bool administrators_add(admin_session *session, const char *name, uint32_t role, const char *path,
                        ferrule_error *error)
{
    admin_credential credential = {.deployment = session->credential.deployment};
    admin_credential_draw_key(&credential);
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    pb_administrator *wanted =
        admin_add_change(order, CHANGE(ADD_ADMINISTRATOR))->add_administrator =
            pb_administrator_new();
    message_set_text(&wanted->name, name);
    message_set_bytes(&wanted->public_key,
                      (bytes){credential.signer.public_key, CRYPTO_PUBLIC_SIZE});
    wanted->role = role;
    bool saved = admin_credential_save(path, name, &credential, error);
    crypto_wipe(&credential, sizeof credential);
    if (!saved || !role)
        return saved;
    g_autoptr(pb_admin_result) result = admin_send(session, order, NULL, error);
    if (!result && error->status != FERRULE_UNREACHABLE)
        unlink(path);
    return result != NULL;
}

static bool add(admin_session *session, command_line *line, void *context, ferrule_error *error)
{
    const add_options *given = context;
    const char *name = line->operands[0];
    uint32_t role = ROLE(READ_ONLY);
    if (!given->out)
        return error_set(error, FERRULE_INVALID, "say where the credential goes, with --out FILE");
    if (!administrators_parse_role(given->role, &role, error) ||
        !enrolment_check_new_path(given->out, error) ||
        !administrators_add(session, name, role, given->out, error))
        return false;
    const char *word = roles[role != ROLE(ADMIN)];
    command_report(line, json_pack("{ss ss}", "name", name, "role", word),
                   "%s is added as %s; the credential is in %s", name, word, given->out);
    return true;
}

static int add_command(int argc, char **argv)
{
    add_options given = {0};
    const GOptionEntry options[] = {
        {"role", 0, 0, G_OPTION_ARG_STRING, &given.role, "admin, or read-only (the default)",
         "ROLE"},
        {"out", 'o', 0, G_OPTION_ARG_FILENAME, &given.out,
         "Where the credential goes; $FERRULE_ADMINISTRATOR selects it", "FILE"},
        G_OPTION_ENTRY_NULL,
    };
    const command_syntax syntax = {"ferrule admin add", "NAME", "Adds an administrator.",
                                   "ferrule admin add auditor --role read-only --out auditor.json",
                                   options};
    return admin_run(&syntax, argc, argv, add, &given);
}

static bool list(admin_session *session, command_line *line, void *context G_GNUC_UNUSED,
                 ferrule_error *error)
{
    g_autoptr(pb_admin_result) overview = orders_read_overview(session, error);
    for (size_t i = 0; overview && i < overview->deployment->n_administrators; i++) {
        const pb_administrator *one = overview->deployment->administrators[i];
        command_report(line, message_to_json(one), "%-24s %s", one->name,
                       roles[one->role != ROLE(ADMIN)]);
    }
    return overview != NULL;
}

static int list_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule admin list", NULL, "Lists the administrators.",
                                   "ferrule admin list", NULL};
    return admin_run(&syntax, argc, argv, list, NULL);
}

static int remove_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule admin remove", "NAME", "Removes an administrator.",
                                   "ferrule admin remove auditor", NULL};
    return orders_run_simple(&syntax, CHANGE(REMOVE_ADMINISTRATOR), argc, argv);
}

int admin_command(int argc, char **argv)
{
    static const command commands[] = {
        {"add", "Add an administrator", add_command},
        {"list", "List them", list_command},
        {"remove", "Remove one", remove_command},
        {0},
    };
    return command_dispatch("ferrule admin", commands, argc, argv);
}

static bool trust(admin_session *session, command_line *line, void *context G_GNUC_UNUSED,
                  ferrule_error *error)
{
    g_autoptr(GByteArray) der = certificate_read_pem(line->operands[0], error);
    if (!der)
        return false;
    g_autoptr(pb_admin_command) order = pb_admin_command_new();
    pb_change *change = admin_add_change(order, CHANGE(TRUST_AUTHORITIES));
    change->trust_authorities = (ProtobufCBinaryData){der->len, g_memdup2(der->data, der->len)};
    return orders_give(session, line, order, error);
}

int trust_command(int argc, char **argv)
{
    const command_syntax syntax = {"ferrule trust", "CA_FILE",
                                   "Sets the certificate authorities, in PEM, on whose word "
                                   "devices may enrol. It replaces any others.",
                                   "ferrule trust plant-ca.pem", NULL};
    return admin_run(&syntax, argc, argv, trust, NULL);
}
