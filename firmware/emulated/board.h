/* A port to the nRF51 of QEMU's micro:bit: its timer, random source and flash. Its network is a
 * modem on the serial line, which tests/rig/board.py plays. */
#ifndef EMULATED_BOARD_H
#define EMULATED_BOARD_H

#include <ferrule/device.h>

/* The board sends u8 order, u16 length and bytes. The modem answers u16 length and bytes; a length
 * of 0xFFFF is a failure. */
typedef enum {
    MODEM_OPEN = 'o',
    MODEM_CLOSE = 'c',
    MODEM_SEND = 's',
    MODEM_RECEIVE = 'r', /* with the most that may come back, as a u16 */
    MODEM_PRINT = 'p',
    MODEM_WAIT = 'w', /* briefly, for the network; answered with the operator's command, if any */
} modem_order;

/* Returns the answer's length, or -1. */
int board_ask_modem(modem_order order, const void *data, size_t size, void *answer,
                    size_t capacity);

extern const ferrule_device_port board_port;

/* Texts, each ended by a NUL, that were flashed beside the program. */
extern const char board_settings[];

/* The most stack that has been used since the last restart. */
size_t board_stack_used(void);

_Noreturn void board_restart(void);

#endif
