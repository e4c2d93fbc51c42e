# Every list of a Pure instance as relational tables.
# With PURE_BASE_URL unset, it reads a small built-in sample whose content is made up.
source:
  base_url: ${PURE_BASE_URL:-sample://pure}     # as in https://pure.example.org/ws/api
  openapi: ${PURE_OPENAPI:-openapi.yaml}        # the instance's spec, as a file or a URL; the sample has its own
  api_key: ${PURE_API_KEY:-}
  discover: true                                # or paths: [/data-sets, /prizes]
  page_size: ${PAGE_SIZE:-100}
  rps: ${RATE_LIMIT_RPS:-3}
  timeout: ${TIMEOUT_SECONDS:-60}
  retry_max: ${RETRY_MAX:-5}
target:
  url: ${PURE_DB_URL:-sqlite:///output/pure.sqlite}
