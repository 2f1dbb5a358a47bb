#include "services/anomalyd/sim/target.h"

#include <arpa/inet.h>
#include <netdb.h>

#include "common/sdk/mqtt/endpoint.h"

typedef struct addrinfo addrinfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addrinfo, freeaddrinfo)

/* By its spelling alone, so that nothing is looked up on behalf of a default. */
static bool is_loopback(const char *host)
{
    struct in_addr old;
    struct in6_addr modern;
    if (inet_pton(AF_INET, host, &old) == 1)
        return ntohl(old.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return strcmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET6, host, &modern) == 1 && IN6_IS_ADDR_LOOPBACK(&modern));
}

/* It prefers IPv4, on which brokers nearly always listen. */
static bool resolve(sim_target *target, int port, ferrule_error *error)
{
    g_autoptr(addrinfo) all = NULL;
    g_autofree char *service = g_strdup_printf("%d", port);
    int status = getaddrinfo(target->host, service, &(addrinfo){.ai_socktype = SOCK_STREAM}, &all);
    if (status != 0)
        return error_set(error, FERRULE_UNREACHABLE, "cannot find %s: %s", target->host,
                         gai_strerror(status));
    const addrinfo *chosen = all;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    memcpy(&target->address, chosen->ai_addr, target->address_size = chosen->ai_addrlen);
    return true;
}

static bool prepare_tls(sim_target *target, const char *ca_file, ferrule_error *error)
{
    SSL_CTX *tls = target->tls = SSL_CTX_new(TLS_client_method());
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(tls);
    SSL_CTX_set_min_proto_version(tls, TLS1_2_VERSION);
    SSL_CTX_set_verify(tls, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    bool named = g_hostname_is_ip_address(target->host)
                     ? X509_VERIFY_PARAM_set1_ip_asc(checks, target->host)
                     : X509_VERIFY_PARAM_set1_host(checks, target->host, 0);
    return (named && (ca_file ? SSL_CTX_load_verify_file(tls, ca_file)
                              : SSL_CTX_set_default_verify_paths(tls))) ||
           error_set(error, FERRULE_INVALID, "cannot read certificates from %s; check --cafile",
                     ca_file ? ca_file : "the system's store");
}

static bool choose_login(const target_wishes *wishes, const admin_broker_config *own,
                         sim_target *target, ferrule_error *error)
{
    target->username = g_strdup(wishes->username ? wishes->username : own->username);
    if (wishes->username)
        return command_read_secret(wishes->password_file, "FERRULE_BROKER_PASSWORD",
                                   &target->password, error);
    target->password = g_strdup(own->password);
    return !wishes->password_file ||
           error_set(error, FERRULE_INVALID, "--password-file needs --username");
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(mqtt_endpoint, mqtt_endpoint_clear)

bool sim_target_choose(const target_wishes *wishes, const admin_broker_config *own,
                       sim_target *target, ferrule_error *error)
{
    const admin_broker_config none = {0};
    own = own && own->url ? own : &none;
    const char *url = wishes->url ? wishes->url : own->url ? own->url : TARGET_DEFAULT_URL;
    own = g_strcmp0(url, own->url) == 0 ? own : &none;
    *target = (sim_target){.url = g_strdup(url)};
    const mqtt_link_options options = {.url = url,
                                       .ca_file = wishes->ca_file ? wishes->ca_file : own->ca_file};
    g_auto(mqtt_endpoint) endpoint;
    int port;
    if (!mqtt_endpoint_init(&endpoint, &options, error))
        return false;
    g_uri_split_network(endpoint.paho_url, G_URI_FLAGS_NONE, NULL, &target->host, &port, NULL);
    if (!target->host || (!wishes->url && !is_loopback(target->host)))
        return error_set(error, FERRULE_INVALID,
                         "the deployment's broker is not on loopback; if you do mean to load it, "
                         "name it: --broker %s",
                         url);
    return choose_login(wishes, own, target, error) && resolve(target, port, error) &&
           (!endpoint.tls || prepare_tls(target, options.ca_file, error));
}

void sim_target_clear(sim_target *target)
{
    SSL_CTX_free(target->tls);
    g_free(target->password);
    g_free(target->username);
    g_free(target->host);
    g_free(target->url);
}
