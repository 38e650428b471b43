name: Pyraface
version: 0.1.0
slug: pyraface
description: Face recognition for your cameras, Frigate and Double Take
arch: [aarch64, amd64]
ingress: true
ingress_port: 8080
ingress_stream: true
panel_icon: mdi:face-recognition
services: ["mqtt:want"]
ports:
  8080/tcp: null
ports_description:
  8080/tcp: The page and the APIs for other machines; set a token first
options:
  cameras: []
  mqtt: true
  pictures: false
  liveness: true
schema:
  cameras:
    - name: str
      source: password
      substream: password?
      zone: str?
  mqtt: bool
  pictures: bool
  liveness: bool
  frigate: url?
  token: password?
  false_accept_rate: float(0.000001,0.1)?
