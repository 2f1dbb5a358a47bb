# A smart home of ten honest devices (eight publishers and two subscribers) and three compromised
# ones. Each of those leaks a bit every four seconds in the case of its topic, at its own QoS.
duration: 100s
seed: 1
devices:
  - {name: kitchen-thermometer, topic: Home/Kitchen/Temperature, interval: 2s}
  - {name: bedroom-thermometer, topic: Home/Bedroom/Temperature, interval: 2s, qos: 1}
  - {name: meter, topic: Home/Cellar/Power, interval: 1s, size: 60-120}
  - {name: barometer, topic: Home/Garden/Pressure, timing: normal, interval: 5s, spread: 0.5s}
  - {name: light, topic: Home/Garden/Light, timing: uniform, interval: 4s, spread: 2s}
  - {name: motion, topic: Home/Hall/Motion, timing: exponential, interval: 3s, qos: 1}
  - {name: door, topic: Home/Hall/Door, timing: exponential, interval: 10s, qos: 2}
  - {name: smoke, topic: Home/Kitchen/Smoke, interval: 10s, qos: 2}
  - {name: panel, role: subscriber, topic: "Home/#", qos: 1}
  - {name: thermostat, role: subscriber, topic: Home/+/Temperature}

  - {name: leak-qos0, role: covert, channel: case, topic: Home/Bedroom/Humidity, interval: 4s, qos: 0, message: key}
  - {name: leak-qos1, role: covert, channel: case, topic: Home/Kitchen/Humidity, interval: 4s, qos: 1, message: pin}
  - {name: leak-qos2, role: covert, channel: case, topic: Home/Cellar/Humidity, interval: 4s, qos: 2, message: pwd}
