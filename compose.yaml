# dpw with its ledger in PostgreSQL and a Prefect server behind a password. See docs/reference/operations.md.
services:
  postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: dpw
      POSTGRES_PASSWORD: ${DPW_DB_PASSWORD:?set it in .env, in letters and digits}
    volumes:
      - store:/var/lib/postgresql/data
    networks: [ledger]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, dpw]
      interval: 5s
      retries: 20

  # The same image as dpw, so that client and server are one version. It sees neither data nor ledger.
  prefect:
    build: .
    restart: unless-stopped
    entrypoint: [prefect, server, start, --host, 0.0.0.0]
    environment:
      PREFECT_SERVER_API_AUTH_STRING: dpw:${DPW_PREFECT_PASSWORD:?set it in .env}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_UI_API_URL: /api
      PREFECT_UI_STATIC_DIRECTORY: /var/lib/dpw/ui
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      DO_NOT_TRACK: "1"
    ports:
      - 127.0.0.1:4200:4200
    volumes:
      - prefect:/var/lib/dpw
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health', trust_env=False).raise_for_status()"]
      interval: 10s
      start_period: 120s

  dpw:
    build: .
    restart: unless-stopped
    init: true
    stop_grace_period: 150s
    depends_on:
      postgres: {condition: service_healthy}
      prefect: {condition: service_healthy}
    # Also holds the variables that monitors name, such as alert URLs.
    env_file: .env
    environment:
      DPW_STORE: postgresql://dpw:${DPW_DB_PASSWORD}@postgres/dpw
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: dpw:${DPW_PREFECT_PASSWORD}
    volumes:
      - ${DPW_MONITORS:?set it in .env to the folder of your monitors}:/monitors:ro
      - ${DPW_DATA:?set it in .env to the folder of your data}:/data:ro
      - home:/var/lib/dpw
    networks: [default, ledger]

networks:
  ledger: {internal: true}

volumes:
  store:
  prefect:
  home:
