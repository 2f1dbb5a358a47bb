from pathlib import Path

PING = """\
static void run(const char *command)
{
    system(command);
}

int main(int argc, char **argv)
{
    char command[64];
    snprintf(command, sizeof command, "ping %s", argv[1]);
    run(command);
}
"""


def prepare(home: Path) -> None:
    (home / "firmware").mkdir()
    (home / "firmware/ping.c").write_text(PING)
