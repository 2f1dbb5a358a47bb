// Fill these in, and keep this file secret.

#define WIFI_NETWORK "plant"
#define WIFI_PASSWORD ""

// 1 for MQTT-SN, to the gateway of `ferrule up --mqtt-sn ADDRESS`. 0 for MQTT without TLS.
#define USE_MQTT_SN 1
#define SERVER_HOST "192.168.1.20"
#define SERVER_PORT 11883
#define BROKER_USERNAME NULL // for MQTT only
#define BROKER_PASSWORD NULL

#define TOPIC "line1/oven"

// From the file that this writes: ferrule member add sensor-7 --shared-secret --out FILE
#define IDENTITY_NAME "sensor-7"
#define IDENTITY_MEMBER 0
#define IDENTITY_KIND "shared-secret"
#define IDENTITY_DEPLOYMENT ""
#define IDENTITY_KEYD ""
#define IDENTITY_SECRET ""
