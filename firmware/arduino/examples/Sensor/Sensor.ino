// An Arduino Nano 33 IoT that seals and publishes pin A0 every ten seconds. Fill in settings.h.
// This sketch has been compiled for the board, but the library has run only under emulation.
#include <ArduinoECCX08.h>
#include <Ferrule.h>
#include <FlashStorage.h>
#include <WiFiNINA.h>

#include "settings.h"

static const uint32_t PERIOD_MS = 10 * 1000;

static void halt(const char *reason)
{
    for (;; delay(2000))
        Serial.println(reason);
}

// The clock.

static uint32_t milliseconds(void *)
{
    return millis();
}

// Entropy. The ATECC608 gives a fixed pattern until its configuration is locked, which the
// ECCX08CSR example of ArduinoECCX08 does, for good. Without that the sensor does not start: an
// upload erases the flash, so a boot counter alone could repeat.

static bool entropy(void *, uint8_t *data, size_t size)
{
    if (ECCX08.random(data, size) != 1)
        halt("the ATECC608 gave no entropy; restart the board");
    return true;
}

// Storage. Two pages take turns, and the sequence number is written last, so a power cut leaves the
// older one in force.

struct Page {
    uint8_t record[FERRULE_DEVICE_MAX_RECORD];
    uint32_t size, sequence, invertedSequence;
};

FlashStorage(evenPage, Page);
FlashStorage(oddPage, Page);

static Page newestPage()
{
    Page newest = {};
    const Page pages[] = {evenPage.read(), oddPage.read()};
    for (const Page &page : pages)
        if (page.sequence == ~page.invertedSequence && page.sequence > newest.sequence &&
            page.size <= sizeof page.record)
            newest = page;
    return newest;
}

static size_t load(void *, uint8_t *record, size_t capacity)
{
    Page page = newestPage();
    size_t size = page.size <= capacity ? page.size : 0;
    memcpy(record, page.record, size);
    return size;
}

static bool save(void *, const uint8_t *record, size_t size)
{
    Page page = newestPage();
    memcpy(page.record, record, size);
    page.size = size;
    page.invertedSequence = ~++page.sequence;
    (page.sequence % 2 ? oddPage : evenPage).write(page);
    Page written = newestPage();
    return memcmp(&written, &page, sizeof page) == 0;
}

// The network.

static bool joinWiFi()
{
    return WiFi.status() == WL_CONNECTED || WiFi.begin(WIFI_NETWORK, WIFI_PASSWORD) == WL_CONNECTED;
}

#if USE_MQTT_SN

static WiFiUDP network;
static IPAddress gateway;

static bool openNetwork(void *)
{
    uint16_t port = 49152 + ECCX08.random(16384);
    return joinWiFi() && WiFi.hostByName(SERVER_HOST, gateway) == 1 && network.begin(port);
}

static bool sendBytes(void *, const uint8_t *data, size_t size)
{
    return network.beginPacket(gateway, SERVER_PORT) && network.write(data, size) == size &&
           network.endPacket();
}

static int receiveBytes(void *, uint8_t *data, size_t capacity)
{
    bool hasCome = network.parsePacket() > 0 && network.remoteIP() == gateway;
    return hasCome ? network.read(data, capacity) : 0;
}

#else

static WiFiClient network;

static bool openNetwork(void *)
{
    return joinWiFi() && network.connect(SERVER_HOST, SERVER_PORT) == 1;
}

static bool sendBytes(void *, const uint8_t *data, size_t size)
{
    return network.write(data, size) == size;
}

static int receiveBytes(void *, uint8_t *data, size_t capacity)
{
    if (!network.connected())
        return -1;
    return network.available() ? network.read(data, capacity) : 0;
}

#endif

static void closeNetwork(void *)
{
    network.stop();
}

// The sensor.

static const ferrule_device_port port = {milliseconds, openNetwork, closeNetwork, sendBytes,
                                         receiveBytes, entropy,     load,         save};
static const ferrule_device_topic topics[] = {{TOPIC, false, 0}};
static ferrule_device_options options;
static ferrule_device device;

static void report(void *, ferrule_device_status status)
{
    Serial.println(ferrule_device_explain(status));
}

void setup()
{
    Serial.begin(115200);
    if (!ECCX08.begin() || !ECCX08.locked())
        halt("the ATECC608 is not locked; run the ECCX08CSR example of ArduinoECCX08 once");
    options.identity = {IDENTITY_NAME,       IDENTITY_MEMBER, IDENTITY_KIND,
                        IDENTITY_DEPLOYMENT, IDENTITY_KEYD,   IDENTITY_SECRET};
    options.port = &port;
    options.protocol = USE_MQTT_SN ? &ferrule_device_mqtt_sn : &ferrule_device_mqtt;
    options.username = BROKER_USERNAME;
    options.password = BROKER_PASSWORD;
    options.topics = topics;
    options.topic_count = sizeof topics / sizeof *topics;
    options.on_trouble = report;
    ferrule_device_status status = ferrule_device_start(&device, &options);
    if (status != FERRULE_DEVICE_OK)
        halt(ferrule_device_explain(status));
}

void loop()
{
    static uint32_t lastMs;
    ferrule_device_poll(&device);
    if (millis() - lastMs < PERIOD_MS)
        return;
    char reading[32];
    int size = snprintf(reading, sizeof reading, "{\"a0\":%d}", analogRead(A0));
    report(nullptr, ferrule_device_publish(&device, TOPIC, reading, size, FERRULE_DEVICE_CONFIRM));
    lastMs = millis();
}
