-- For each column of text, how many of its values each type can read, by the macros that a run reads them with.
WITH cells AS (
    SELECT position, raw, count(*) AS cells, min(_sp_line) AS line
    FROM (
        SELECT _sp_line, unnest(range({{ columns | length }})) AS position, unnest([{{ columns | names }}]) AS raw
        FROM landed WHERE _sp_reject IS NULL
    )
    GROUP BY ALL
), trimmed AS (
    SELECT position, cells, line, cell(raw) AS text FROM cells
), plain AS (
    SELECT *, upper(text) IN ('NA', {{ nothing | map('text') | join(', ') }}) AS is_nothing,
        CASE WHEN strlen(text) <= 64 AND regexp_matches(text, '\pN') THEN plain_signs(text) END AS signs
    FROM trimmed WHERE text IS NOT NULL
), bare AS (
    SELECT *, CASE WHEN signs IS NOT NULL THEN bare_number(signs) END AS number FROM plain
), numbers AS (
    SELECT *, standard_number(number, '.') AS point, standard_number(number, ',') AS comma FROM bare
), parted AS (
    -- Without a full year, a month's name or slashes, 1.2.10 is more likely a version and 10-11-12 a code.
    SELECT *, CASE WHEN point IS NULL AND regexp_matches(signs, '\d{4}|/|[A-Za-z]{3}') THEN date_parts(signs) END AS parts
    FROM numbers
), dated AS (
    SELECT *,
        {% for order in orders %}
        CASE WHEN parts['a'] <> '' THEN standard_date(parts, '{{ order }}') END AS {{ order }}_text,
        {% endfor %}
    FROM parted
), read AS (
    SELECT *,
        {% for order in orders %}
        CASE WHEN {{ order }}_text IS NOT NULL THEN as_timestamp({{ order }}_text) END AS {{ order }},
        {% endfor %}
        CASE WHEN contains(signs, ':') THEN as_time(standard_time(signs)) END AS clock,
        CASE WHEN lower(text) IN ('true', 'false', 'yes', 'no') THEN as_bool(text) END AS truth,
        regexp_matches(dmy_text, ':\d\d(\.\d+)? ?(Z|[+-][\d:]+)$') AS has_zone
    FROM dated
)
SELECT
    position,
    coalesce(sum(cells) FILTER (NOT is_nothing), 0)::BIGINT AS filled,
    coalesce(list(DISTINCT text ORDER BY text) FILTER (is_nothing), []) AS null_values,
    {% for reading in ['point', 'comma', 'clock', 'truth'] + orders %}
    {'cells': coalesce(sum(cells) FILTER ({{ reading }} IS NOT NULL), 0)::BIGINT,
        'first_unread': min(line) FILTER ({{ reading }} IS NULL AND NOT is_nothing)} AS {{ reading }},
    {% endfor %}
    {% for mark in ['point', 'comma'] %}
    {'whole': max(strlen(regexp_extract({{ mark }}, '\d*[.eE]|\d+$').rtrim('.eE'))),
        'places': max(strlen(regexp_extract({{ mark }}, '\.(\d*)', 1))),
        'significant': max(strlen(trim(regexp_replace({{ mark }}, '[eE].*|\D', '', 'g'), '0')))} AS {{ mark }}_digits,
    {% endfor %}
    bool_or(point <> comma) AS marks_differ,
    -- Among many plain numbers that reach the hundreds, 1,234 is far more likely in the thousands than just over one.
    sum(if(point = comma, cells, -cells)) FILTER (point NOTNULL) >= 0 AND bool_or(point = comma AND strlen(point) = 3)
        AS is_mostly_whole,
    bool_or(least({{ orders | join(', ') }}) < greatest({{ orders | join(', ') }})) AS orders_differ,
    -- A leading zero or plus, or 12E3, marks a code, which would lose something as a number.
    bool_or(regexp_matches(number, '^(-?0\d+$|-?0[1-9]|-?00[\d.,]*[1-9]|\+\d+$|\d+E\d+$)') OR has_lost_digits(number)) FILTER (coalesce(point, comma) NOTNULL) AS is_code,
    bool_or(contains(lower(coalesce(point, comma)), 'e')) AS has_exponent,
    count(DISTINCT regexp_extract(text, '\p{Sc}')) FILTER (regexp_matches(number || signs, '\p{Sc}')) AS currencies,
    count(DISTINCT truth) AS truths,
    bool_or(coalesce({{ orders | join(', ') }})::TIME <> '00:00') AS has_clock,
    coalesce(sum(cells) FILTER (has_zone), 0)::BIGINT AS zoned,
    bool_or(is_finer_than_microseconds(signs)) AS is_too_fine
FROM read
GROUP BY position
