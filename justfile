# Options pass through, as in: just ingest adventureworks --full
set positional-arguments
set quiet
# Windows has no sh, and its arguments are passed as one line.
set windows-shell := ["cmd.exe", "/c"]

python := if os_family() == "windows" { '.venv\Scripts\python.exe' } else { ".venv/bin/python" }
make_venv := if path_exists(".venv") == "true" { "cd ." } else if os_family() == "windows" { "py -3 -m venv .venv" } else { "python3 -m venv .venv" }
stagepost := python + " -m stagepost"
posix := if os_family() == "windows" { "" } else { '"$@"' }

# List the recipes
default:
    "{{ just_executable() }}" --list --unsorted

# Load what has changed
ingest +arguments: install
    {{ stagepost }} ingest {{ if posix == "" { arguments } else { posix } }}

# Show what a load would change
plan +arguments: install
    {{ stagepost }} plan {{ if posix == "" { arguments } else { posix } }}

# Show the last runs, and each table's freshness
status *arguments: install
    {{ stagepost }} status {{ if posix == "" { arguments } else { posix } }}

# Compare the target with staging
verify +arguments: install
    {{ stagepost }} verify {{ if posix == "" { arguments } else { posix } }}

# Open the DuckDB shell on the staging area
shell +arguments: install
    {{ stagepost }} shell {{ if posix == "" { arguments } else { posix } }}

# Run an analysis or a SELECT
query +arguments: install
    {{ stagepost }} query {{ if posix == "" { arguments } else { posix } }}

# Run any other command, as in: just stagepost sample advance adventureworks
stagepost *arguments: install
    {{ stagepost }} {{ if posix == "" { arguments } else { posix } }}

# Run the tests, which start their own database servers
test *arguments: (install "dev")
    {{ python }} -m pytest -q -n 2 --dist worksteal {{ if posix == "" { arguments } else { posix } }}

# Time Stagepost beside dlt, Sling and ingestr
bench *arguments: (install "dev")
    {{ python }} -m tests.bench {{ if posix == "" { arguments } else { posix } }}

# Time other shapes of data, and growth
breadth *arguments: (install "dev")
    {{ python }} -m tests.bench.breadth {{ if posix == "" { arguments } else { posix } }}

# Run the tests at length: more seeds, targets and load methods, and the slowest scenarios
soak $STAGEPOST_SOAK="1": (install "dev")
    {{ python }} -m pytest -q -n 2 --dist worksteal

# Check style and types
lint: (install "dev")
    {{ python }} -m ruff check .
    {{ python }} -m ruff format --check .
    {{ python }} -m mypy

# Start a MySQL server to try things on, and print its URL
db: (install "dev")
    {{ python }} -m tests.support.servers

[private]
install extra="":
    {{ make_venv }}
    {{ python }} .ci/install.py {{ extra }}
