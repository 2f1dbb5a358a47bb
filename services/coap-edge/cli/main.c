#include "services/coap-edge/cli/session.h"

int main(int argc, char **argv)
{
    static const command commands[] = {
        {"get", "Read a resource, or a topic's latest message", get_command},
        {"put", "Set a resource, or publish a retained message", put_command},
        {"post", "Post to a resource, or publish a message", post_command},
        {"delete", "Delete a resource", delete_command},
        {"observe", "Follow a resource, or subscribe to topics", observe_command},
        {"serve", "Be a device's server", serve_command},
        {0},
    };
    return command_dispatch("ferrule coap", commands, argc, argv);
}
