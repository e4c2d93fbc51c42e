-- Each landed row with its values in the table's types. A value that can't be read becomes NULL, and its
-- _sp_given_ column tells it apart from an empty one. The _sp_raw_ columns keep what the source sent.
SELECT
    _sp_row, _sp_file, _sp_line, _sp_reject
    {% for name, expression in columns.items() %}
    , {{ expression }} AS {{ name | name }}
    {% endfor %}
FROM landed
