/* Addresses are from the nRF51 Series Reference Manual, and the ARMv6-M one. */
#include "firmware/emulated/board.h"

#include <string.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))

#define UART_START_RECEIVING REGISTER(0x40002000)
#define UART_START_SENDING REGISTER(0x40002008)
#define UART_RECEIVED REGISTER(0x40002108)
#define UART_SENT REGISTER(0x4000211C)
#define UART_INTERRUPTS REGISTER(0x40002304)
#define UART_ENABLE REGISTER(0x40002500)
#define UART_IN REGISTER(0x40002518)
#define UART_OUT REGISTER(0x4000251C)
#define TIMER_START REGISTER(0x40008000)
#define TIMER_CAPTURE REGISTER(0x40008040)
#define TIMER_WIDTH REGISTER(0x40008508)
#define TIMER_PRESCALER REGISTER(0x40008510)
#define TIMER_CAPTURED REGISTER(0x40008540)
#define RANDOM_START REGISTER(0x4000D000)
#define RANDOM_STOP REGISTER(0x4000D004)
#define RANDOM_READY REGISTER(0x4000D100)
#define RANDOM_CORRECT_BIAS REGISTER(0x4000D504)
#define RANDOM_VALUE REGISTER(0x4000D508)
#define FLASH_READY REGISTER(0x4001E400)
#define FLASH_MODE REGISTER(0x4001E504)
#define FLASH_ERASE_PAGE REGISTER(0x4001E508)
#define INTERRUPTS_ENABLE REGISTER(0xE000E100)
#define INTERRUPTS_CLEAR REGISTER(0xE000E280)
#define SYSTEM_CONTROL REGISTER(0xE000ED0C)

enum {
    UART_ENABLED = 4,
    UART_ON_RECEIVED = 1 << 2,
    UART_INTERRUPT = 1 << 2,
    TIMER_32_BITS = 3,
    TIMER_MICROSECONDS = 4,
    SYSTEM_RESET = 0x05FA0004,
    STACK_PAINT = 0x5AA55AA5,
    PAGE_WORDS = 256,
};

enum { FLASH_READ, FLASH_WRITE, FLASH_ERASE };

static void put_byte(uint8_t value)
{
    UART_SENT = 0;
    UART_OUT = value;
    while (!UART_SENT)
        continue;
}

/* Interrupts are masked, so one only ends the wait. */
static uint8_t get_byte(void)
{
    for (INTERRUPTS_CLEAR = UART_INTERRUPT; !UART_RECEIVED; INTERRUPTS_CLEAR = UART_INTERRUPT)
        __asm__ volatile("wfi");
    UART_RECEIVED = 0;
    return (uint8_t)UART_IN;
}

int board_ask_modem(modem_order order, const void *data, size_t size, void *answer, size_t capacity)
{
    put_byte(order);
    put_byte((uint8_t)(size >> 8));
    put_byte((uint8_t)size);
    for (size_t i = 0; i < size; i++)
        put_byte(((const uint8_t *)data)[i]);
    size_t length = (size_t)get_byte() << 8;
    length |= get_byte();
    if (length > capacity)
        return -1;
    for (size_t i = 0; i < length; i++)
        ((uint8_t *)answer)[i] = get_byte();
    return (int)length;
}

static bool open_network(void *context)
{
    return board_ask_modem(MODEM_OPEN, NULL, 0, NULL, 0) == 0;
}

static void close_network(void *context)
{
    board_ask_modem(MODEM_CLOSE, NULL, 0, NULL, 0);
}

static bool send_bytes(void *context, const uint8_t *data, size_t size)
{
    return board_ask_modem(MODEM_SEND, data, size, NULL, 0) == 0;
}

static int receive_bytes(void *context, uint8_t *data, size_t capacity)
{
    const uint8_t most[] = {(uint8_t)(capacity >> 8), (uint8_t)capacity};
    return board_ask_modem(MODEM_RECEIVE, most, sizeof most, data, capacity);
}

/* The timer counts microseconds, and wraps after 71 minutes. */
static uint32_t milliseconds(void *context)
{
    static uint32_t counted_us, count_ms;
    TIMER_CAPTURE = 1;
    uint32_t passed_ms = (TIMER_CAPTURED - counted_us) / 1000;
    counted_us += 1000 * passed_ms;
    return count_ms += passed_ms;
}

static bool entropy(void *context, uint8_t *data, size_t size)
{
    RANDOM_CORRECT_BIAS = RANDOM_START = 1;
    for (size_t i = 0; i < size; i++) {
        RANDOM_READY = 0;
        while (!RANDOM_READY)
            continue;
        data[i] = (uint8_t)RANDOM_VALUE;
    }
    RANDOM_STOP = 1;
    return true;
}

/* Two pages take turns. A page counts only once its last words are written, so a save that is cut
 * short leaves the other one the newest. */
typedef struct {
    uint32_t record[PAGE_WORDS - 3];
    uint32_t size, sequence, inverted_sequence;
} page;

extern volatile page board_storage[2];

static uint32_t sequence_of(const volatile page *stored)
{
    bool whole =
        stored->sequence == ~stored->inverted_sequence && stored->size <= FERRULE_DEVICE_MAX_RECORD;
    return whole ? stored->sequence : 0;
}

static size_t newest_page(void)
{
    return sequence_of(&board_storage[1]) > sequence_of(&board_storage[0]);
}

static void change_flash(uint32_t mode, volatile uint32_t *word, uint32_t value)
{
    FLASH_MODE = mode;
    *word = value;
    while (!FLASH_READY)
        continue;
    FLASH_MODE = FLASH_READ;
}

static size_t load(void *context, uint8_t *record, size_t capacity)
{
    const volatile page *newest = &board_storage[newest_page()];
    size_t size = sequence_of(newest) && newest->size <= capacity ? newest->size : 0;
    memcpy(record, (const void *)newest->record, size);
    return size;
}

static bool save(void *context, const uint8_t *record, size_t size)
{
    uint32_t sequence = sequence_of(&board_storage[newest_page()]) + 1;
    volatile page *next = &board_storage[!newest_page()];
    change_flash(FLASH_ERASE, &FLASH_ERASE_PAGE, (uintptr_t)next);
    for (size_t done = 0; done < size; done += sizeof(uint32_t)) {
        uint32_t word = 0;
        memcpy(&word, record + done, size - done < sizeof word ? size - done : sizeof word);
        change_flash(FLASH_WRITE, &next->record[done / sizeof word], word);
    }
    change_flash(FLASH_WRITE, &next->size, size);
    change_flash(FLASH_WRITE, &next->sequence, sequence);
    change_flash(FLASH_WRITE, &next->inverted_sequence, ~sequence);
    return sequence_of(next) == sequence && memcmp((const void *)next->record, record, size) == 0;
}

const ferrule_device_port board_port = {
    .milliseconds = milliseconds,
    .open = open_network,
    .close = close_network,
    .send = send_bytes,
    .receive = receive_bytes,
    .entropy = entropy,
    .load = load,
    .save = save,
};

/* From microbit.ld. */
extern uint32_t stack_bottom[], stack_top[], data_image[], data_end[], bss_end[];

static size_t bytes_between(const uint32_t *start, const uint32_t *end)
{
    return (uintptr_t)end - (uintptr_t)start;
}

size_t board_stack_used(void)
{
    const uint32_t *word = stack_bottom;
    while (*word == STACK_PAINT)
        word++;
    return bytes_between(word, stack_top);
}

void board_restart(void)
{
    SYSTEM_CONTROL = SYSTEM_RESET;
    for (;;)
        continue;
}

int main(void);

void board_reset(void)
{
    uint32_t *in_use;
    __asm__ volatile("cpsid i\nmov %0, sp" : "=r"(in_use));
    for (volatile uint32_t *word = stack_bottom; word < in_use; word++)
        *word = STACK_PAINT;
    memcpy(stack_top, data_image, bytes_between(stack_top, data_end));
    memset(data_end, 0, bytes_between(data_end, bss_end));
    UART_ENABLE = UART_ENABLED;
    UART_START_RECEIVING = UART_START_SENDING = 1;
    UART_INTERRUPTS = UART_ON_RECEIVED;
    INTERRUPTS_ENABLE = UART_INTERRUPT;
    TIMER_WIDTH = TIMER_32_BITS;
    TIMER_PRESCALER = TIMER_MICROSECONDS;
    TIMER_START = 1;
    main();
}

/* With no handler for a fault, the processor locks up, and QEMU ends. */
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*reset)(void);
    void (*faults[2])(void);
} vectors = {stack_top, board_reset, {NULL, NULL}};
