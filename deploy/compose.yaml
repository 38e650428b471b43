# echo "PYRAFACE_TOKEN=$(openssl rand -hex 16)" > .env && docker compose up -d
services:
  pyraface:
    build: ..
    restart: unless-stopped
    command:
      - serve
      - --web=8080
      - --web-host=0.0.0.0
      # - --mqtt=mqtt://user:password@mosquitto
      # - --frigate=http://frigate:5000
      # - --source=rtsp://user:password@door.local/stream
    environment:
      PYRAFACE_TOKEN: ${PYRAFACE_TOKEN:?put a token of 12 characters or more in .env}
      TZ: ${TZ:-UTC}
    ports: ["8080:8080"]
    volumes: ["data:/data"]
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
