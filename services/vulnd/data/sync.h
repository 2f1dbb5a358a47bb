/* `ferrule data sync`. Everything is first fetched into a folder beside the store, where it
 * survives an interruption; one import then changes the store whole. */
#ifndef DATA_SYNC_H
#define DATA_SYNC_H

int sync_command(int argc, char **argv);

#endif
