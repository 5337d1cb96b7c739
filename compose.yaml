# The server, one contest, Locust, Prometheus and Grafana. See docs/monitoring.md.
services:
  server:
    build: .
    command: [sweepfarm, serve, --host=0.0.0.0, --port=8000]
    environment:  # each is taken from the shell or from .env, if it is set there
      - LATENCY__BOARD
      - LATENCY__HIT
      - LATENCY__FLAG
      - LATENCY__CHECK
      - LATENCY__SCORE
      - LATENCY__IS_SPACE_BLANK
      - LATENCY__GET_SPACE_VALUE
      - LATENCY__IS_SPACE_A_MINE
      - LATENCY__SCALE
      - ERRORS__ALL
      - ERRORS__BOARD
      - ERRORS__HIT
      - ERRORS__FLAG
      - ERRORS__CHECK
      - ERRORS__SCORE
      - ERRORS__IS_SPACE_BLANK
      - ERRORS__GET_SPACE_VALUE
      - ERRORS__IS_SPACE_A_MINE
      - BOARD__LENGTH
      - BOARD__HEIGHT
      - BOARD__MINES
      - APP__MAX_BOARDS
      - APP__IDLE_TIMEOUT
      - APP__SEED
      - APP__HANDLERS
      - APP__QUEUE
      - APP__SHORTCUT
      - APP__ADMIN_TOKEN
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/health")
      interval: 5s
      retries: 12

  farm:
    build: .
    command:
      - sweepfarm
      - run
      - --server=http://server:8000
      - --duration=${DURATION:-10m}
      - --strategy=${STRATEGY:-perfect}
      - --metrics-host=0.0.0.0
      - --metrics-port=9464
      - --out=/results
    init: true
    shm_size: 512mb  # for Ray's object store
    stop_grace_period: 60s
    volumes: ["results:/results"]
    depends_on:
      server: {condition: service_healthy}
      prometheus: {condition: service_started}

  locust:
    build: .
    command:
      - python
      - -m
      - sweep_loadtest
      - --host=http://server:8000
      - --web-host=0.0.0.0
      - --metrics-host=0.0.0.0
      - --metrics-port=9646
    ports: ["127.0.0.1:8089:8089"]
    depends_on:
      server: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/sweepfarm/containers.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.size=4GB
    volumes:
      - ./dashboards/sweep_dashboards/prometheus:/etc/sweepfarm:ro
      - metrics:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.4.4
    environment:
      GF_PATHS_CONFIG: /etc/sweepfarm/grafana.ini
      GF_PATHS_PROVISIONING: /etc/sweepfarm/provisioning
      SWEEPFARM_DASHBOARDS: /etc/sweepfarm/dashboards
      SWEEPFARM_PROMETHEUS: http://prometheus:9090
    volumes: ["./dashboards/sweep_dashboards/grafana:/etc/sweepfarm:ro"]
    ports: ["127.0.0.1:3000:3000"]
    depends_on:
      prometheus: {condition: service_started}

volumes:
  results:
  metrics:
