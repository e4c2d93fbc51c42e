-- Values as people write them, turned into the standard text that types.sql reads. Each gives NULL for what it can't read.
-- They are defined only for a table that needs them.

-- Full-width digits, and typographic signs and spaces, as their ASCII forms.
CREATE OR REPLACE TEMP MACRO plain_signs(text) AS CASE
    WHEN strlen(text) = length(text) THEN text
    ELSE translate(text, '０１２３４５６７８９．，／：＋－−–‑’' || chr(160) || chr(8239) || chr(8201) || chr(12288), '0123456789.,/:+----''    ')
END;

-- Numbers

-- A number without its currency sign, and with a minus in front for `(5)` and `5-`.
CREATE OR REPLACE TEMP MACRO bare_number(text) AS CASE
    WHEN regexp_full_match(text, '-?[\d.,]+') THEN text
    ELSE regexp_replace(
        regexp_replace(regexp_replace(text, '^([-+(]?)[$€£¥₹] ?([^$€£¥₹]*)$|^([^$€£¥₹]*\d) ?[$€£¥₹](\)?)$', '\1\2\3\4'), '^\((.*)\)$', '-\1'),
        '^(.*\d)-$', '-\1'
    )
END;

-- Thousands come in threes, or in the Indian way, with one kind of separator.
CREATE OR REPLACE TEMP MACRO has_decimal_point(text) AS regexp_full_match(
    text, '[+-]?((\d+|[1-9]\d{0,2}((,\d{3})+|( \d{3})+|(''\d{3})+)|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)'
);

CREATE OR REPLACE TEMP MACRO has_decimal_comma(text) AS regexp_full_match(
    text, '[+-]?((\d+|[1-9]\d{0,2}((\.\d{3})+|( \d{3})+|(''\d{3})+))(,\d+)?|,\d+)'
);

-- A number with an exponent has no thousands separators, so its mark is the decimal one whatever `mark` says.
CREATE OR REPLACE TEMP MACRO standard_number(text, mark) AS CASE
    WHEN mark = ',' AND regexp_full_match(text, '-?\d+,\d+') THEN replace(text, ',', '.')
    WHEN mark = '.' AND has_decimal_point(text) THEN replace(replace(replace(text, ',', ''), ' ', ''), '''', '')
    WHEN mark = ',' AND has_decimal_comma(text)
        THEN replace(replace(replace(replace(text, '.', ''), ' ', ''), '''', ''), ',', '.')
    WHEN regexp_full_match(text, '(?i)[+-]?(\d*[.,]?\d*e[+-]?\d+|inf|infinity|nan)') THEN replace(text, ',', '.')
END;

-- A spreadsheet shows a long identifier as 1.23457E+11, and saves it without its last digits.
CREATE OR REPLACE TEMP MACRO has_lost_digits(text) AS contains(text, 'E+')
    AND TRY_CAST(split_part(text, 'E+', 2) AS INTEGER) > greatest(10, strpos(text, 'E+') - strpos(text, '.') - 1);

-- Truth values

CREATE OR REPLACE TEMP MACRO standard_bool(text) AS CASE
    WHEN lower(text) IN ('on', 'wahr', 'ja', 'vrai', 'oui', 'verdadero', 'sí', 'si', 'vero', 'waar') THEN 'true'
    WHEN lower(text) IN ('off', 'falsch', 'nein', 'faux', 'non', 'falso', 'onwaar', 'nee') THEN 'false'
    ELSE text
END;

-- Times and dates

-- 9:05 pm as 21:05. Whatever follows the time, such as an offset, stays.
CREATE OR REPLACE TEMP MACRO standard_time(text) AS CASE
    WHEN regexp_full_match(text, '\d\d:[\d:.]+') THEN text
    WHEN regexp_matches(text, '(?i)^(0?[1-9]|1[0-2])(:[\d:.]+)? ?[ap]\.?m\b') THEN
        lpad(CAST(
            TRY_CAST(regexp_extract(text, '^\d+') AS INTEGER) % 12 + if(regexp_matches(text, '(?i)p\.?m'), 12, 0) AS VARCHAR
        ), 2, '0')
        || coalesce(nullif(regexp_extract(text, '^\d+(:[\d:.]+)', 1), ''), ':00')
        || regexp_replace(text, '(?i)^.*?[ap]\.?m\.?', '')
    ELSE regexp_replace(regexp_replace(text, '^(\d:)', '0\1'), '^(\d\d:\d\d:\d\d),', '\1.')
END;

-- The three parts of a date in the order written, and the time after them. A part is empty if the text is no date.
CREATE OR REPLACE TEMP MACRO date_parts(text) AS regexp_extract(
    regexp_replace(upper(text), '^(\d{4})(\d\d)(\d\d)($|[ T])', '\1-\2-\3\4'),
    '^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? +)?(\d{1,4}|[A-Z]{3,9})(?:ST|ND|RD|TH)?(?:[-/.年] *| +(?:OF )?)'
    || '(\d{1,2}|[A-Z]{3,9})(?:ST|ND|RD|TH)?(?:[-/.,月] *| +)(\d{1,4})日?(?:(?:T|,? +(?:AT )?)(\d.*))?$',
    ['a', 'b', 'c', 'clock']
);

CREATE OR REPLACE TEMP MACRO month_number(text) AS coalesce(
    list_position(['JAN', 'FEB', 'MAR', 'APR', 'MAY', 'JUN', 'JUL', 'AUG', 'SEP', 'OCT', 'NOV', 'DEC'], replace(text, 'SEPT', 'SEP')),
    list_position([
        'JANUARY', 'FEBRUARY', 'MARCH', 'APRIL', 'MAY', 'JUNE', 'JULY', 'AUGUST', 'SEPTEMBER', 'OCTOBER', 'NOVEMBER', 'DECEMBER'
    ], text)
);

-- A year of two digits is in 1969 to 2068, as in POSIX.
CREATE OR REPLACE TEMP MACRO date_text(year, month, day) AS
    CASE strlen(year) WHEN 4 THEN year WHEN 2 THEN if(year < '69', '20', '19') || year END
    || '-' || lpad(CASE WHEN month >= 'A' THEN CAST(month_number(month) AS VARCHAR) WHEN strlen(month) <= 2 THEN month END, 2, '0')
    || '-' || CASE WHEN strlen(day) <= 2 THEN lpad(day, 2, '0') END;

-- A year in front, or a month's name, says more than `date_order`.
CREATE OR REPLACE TEMP MACRO standard_date(parts, date_order) AS date_text(
    if(parts['a'] < 'A' AND (strlen(parts['a']) = 4 OR (date_order = 'ymd' AND strlen(parts['c']) <= 2)), parts['a'], parts['c']),
    if(parts['a'] >= 'A' OR (date_order = 'mdy' AND strlen(parts['a']) <= 2 AND parts['b'] < 'A'), parts['a'], parts['b']),
    CASE
        WHEN parts['a'] >= 'A' THEN parts['b']
        WHEN strlen(parts['a']) = 4 OR (date_order = 'ymd' AND strlen(parts['c']) <= 2) THEN parts['c']
        WHEN parts['b'] >= 'A' OR date_order = 'dmy' THEN parts['a']
        WHEN date_order = 'mdy' THEN parts['b']
    END
) || CASE WHEN parts['clock'] = '' THEN '' ELSE
    ' ' || regexp_replace(regexp_replace(standard_time(parts['clock']), ' ?(UTC|GMT)$', 'Z'), '(UTC|GMT)([+-])', '\2')
END;

-- The commonest spellings, such as 31/01/2024 and 31.01.2024 09:30, at a fraction of the cost of date_parts.
CREATE OR REPLACE TEMP MACRO usual_date(text, date_order) AS CASE
    WHEN text IS NULL OR NOT regexp_full_match(text, '\d\d?[-/.]\d\d?[-/.][12]\d{3}( \d\d?:\d\d(:\d\d)?)?') THEN NULL
    WHEN date_order = 'dmy'
        THEN try_strptime(replace(replace(text, '.', '/'), '-', '/'), ['%d/%m/%Y', '%d/%m/%Y %H:%M:%S', '%d/%m/%Y %H:%M'])
    WHEN date_order = 'mdy'
        THEN try_strptime(replace(replace(text, '.', '/'), '-', '/'), ['%m/%d/%Y', '%m/%d/%Y %H:%M:%S', '%m/%d/%Y %H:%M'])
END;

-- Spares most other text the cost of date_parts, and so does a date in standard form that does not exist.
CREATE OR REPLACE TEMP MACRO may_be_date(text) AS
    regexp_matches(text, '\d\d') AND NOT regexp_full_match(text, '\d{4}-\d\d-\d\d');
