-- How many of a column's dates, in each file, can be read day first, month first and year first, and whether those
-- readings differ. A date with a month's name, or a four-digit year in front, says nothing about the others.
WITH dated AS (
    SELECT _sp_file, _sp_line, cell({{ text }}) AS text FROM cleaned WHERE _sp_reject IS NULL
), days AS (
    SELECT _sp_file, if(contains(text, ':'), regexp_replace(text, ',? +\d\d?:.*', ''), text) AS day,
        count(*) AS cells, min(_sp_line) AS line
    FROM dated
    WHERE text NOT LIKE '____-__-__%' OR text LIKE '_-%' OR text LIKE '__-%'
    GROUP BY ALL
), plain AS (
    SELECT *, plain_signs(day) AS signs FROM days
), parted AS (
    SELECT *, unnest(date_parts(signs)) FROM plain
), readings AS (
    SELECT *,
        TRY_CAST(date_text(c, b, a) AS DATE) AS dmy,
        TRY_CAST(date_text(c, a, b) AS DATE) AS mdy,
        CASE WHEN NOT contains(day, '.') THEN TRY_CAST(date_text(a, b, c) AS DATE) END AS ymd
    FROM parted
    WHERE strlen(a) <= 2 AND b < 'A'
)
SELECT _sp_file, dmy IS NOT NULL, mdy IS NOT NULL, ymd IS NOT NULL, least(dmy, mdy, ymd) < greatest(dmy, mdy, ymd),
    sum(cells), min(line), arg_min(day, coalesce(line, 0))
FROM readings
GROUP BY ALL
