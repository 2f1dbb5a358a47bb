# A denial of service in a smart room: one honest sensor, and 500 compromised ones that each publish
# 20 messages a second with QoS 2, for ten seconds.
duration: 40s
seed: 1
devices:
  - name: thermometer
    topic: room/temperature
    interval: 5s
    qos: 1
  - name: display
    role: subscriber
    topic: room/temperature
    qos: 1
  - name: hygrometer
    role: flood
    count: 500
    topic: room/humidity
    interval: 50ms
    qos: 2
    size: 256
    start: 15s
    duration: 10s
