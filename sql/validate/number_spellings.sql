-- How many of a column's numbers, in each file, can be read with a decimal point and with a decimal comma.
-- In a column of whole numbers, a fraction is a bad cell and says nothing about the others.
WITH marked AS (
    SELECT _sp_file, _sp_line, {{ text }} AS text FROM cleaned
    WHERE _sp_reject IS NULL AND (contains(text, '.') OR contains(text, ',') OR strlen(text) > length(text))
), trimmed AS (
    SELECT _sp_file, _sp_line, cell(text) AS text FROM marked
), plain AS (
    SELECT *, plain_signs(text) AS signs FROM trimmed
), bare AS (
    SELECT *, bare_number(signs) AS number FROM plain
)
SELECT _sp_file, has_decimal_point(number) AS point, has_decimal_comma(number) AS comma,
    point AND comma AS differs, count(*), min(_sp_line), arg_min(text, coalesce(_sp_line, 0))
FROM bare
WHERE (contains(number, '.') OR contains(number, ','))
    {% if whole %}
    AND NOT regexp_matches(number, '[.,](\d?[1-9]|[1-9]0|\d{3,}[1-9])$')
    {% endif %}
GROUP BY ALL
