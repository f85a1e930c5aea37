# One line and its broker. In line.toml, set state_dir = "state" and give the broker as mqtt://line1:PASSWORD@broker.
services:
  broker:
    image: eclipse-mosquitto:2
    restart: unless-stopped
    # Robots on other machines need the plant network's address here.
    ports: ["127.0.0.1:1883:1883"]
    volumes:
      - ./mosquitto/pickline.conf:/mosquitto/config/mosquitto.conf:ro
      - ./mosquitto:/etc/mosquitto:ro

  line1:
    build: {context: .., dockerfile: deploy/Dockerfile}
    restart: unless-stopped
    depends_on: [broker]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes:
      - ./line.toml:/line/line.toml:ro
      - line1-state:/line/state
      - line1-cache:/cache
    # For a USB camera and a controller:
    # devices: [/dev/video0, /dev/ttyACM0]
    # On a Jetson, build from deploy/Dockerfile.jetson with its BASE, and add:
    # runtime: nvidia
    # group_add: ["104"]  # the number from `getent group render`

volumes:
  line1-state:
  line1-cache:
