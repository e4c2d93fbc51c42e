-- Strict readers of text. Each gives NULL where a plain cast would round, guess or drop part of the value.

CREATE MACRO is_number(text) AS regexp_full_match(text, '[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?');

-- The places that a number needs after the point, with any exponent applied.
CREATE MACRO decimal_places(text) AS CASE WHEN regexp_matches(text, '^[^eE]*[1-9]') THEN
    strlen(regexp_extract(text, '\.(\d*)', 1))
    - strlen(regexp_extract(replace(text, '.', ''), '(0*)([eE].*)?$', 1))
    - coalesce(TRY_CAST(regexp_extract(text, '[eE](.*)', 1) AS INTEGER), 0)
ELSE 0 END;

CREATE MACRO as_whole_number(text) AS CASE
    WHEN regexp_full_match(text, '[+-]?\d+(\.0*)?') THEN text
    WHEN is_number(text) THEN CASE WHEN decimal_places(text) <= 0 THEN text END
END;

CREATE MACRO as_float(text) AS CASE
    -- A long whole number is an identifier or an amount, and must keep its last digits.
    WHEN strlen(text) > 15 AND regexp_full_match(text, '[+-]?\d+') THEN
        CASE WHEN TRY_CAST(TRY_CAST(text AS DOUBLE) AS HUGEINT) = TRY_CAST(text AS HUGEINT) THEN TRY_CAST(text AS DOUBLE) END
    WHEN is_number(text) THEN CASE WHEN isfinite(TRY_CAST(text AS DOUBLE)) THEN TRY_CAST(text AS DOUBLE) END
    WHEN regexp_full_match(text, '(?i)[+-]?(inf|infinity|nan)') THEN TRY_CAST(text AS DOUBLE)
END;

CREATE MACRO as_bool(text) AS CASE
    WHEN lower(text) IN ('1', 'true', 't', 'yes', 'y', '1.0') THEN true
    WHEN lower(text) IN ('0', 'false', 'f', 'no', 'n', '0.0') THEN false
END;

CREATE MACRO as_date(text) AS
    CASE WHEN text >= '0001' AND regexp_full_match(text, '\d{4}-\d\d-\d\d([ T]00:00(:00(\.0+)?)?Z?)?')
        THEN TRY_CAST(text[:10] AS DATE) END;

CREATE MACRO as_time(text) AS
    CASE WHEN regexp_full_match(text, '([01]?\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?') THEN TRY_CAST(text AS TIME) END;

-- A stamp with an offset becomes that instant in UTC.
CREATE MACRO as_timestamp(text) AS CASE
    WHEN text < '0001' THEN NULL
    WHEN regexp_full_match(text, '\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?') THEN TRY_CAST(text AS TIMESTAMP)
    WHEN regexp_full_match(text, '\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)')
        THEN make_timestamp(epoch_us(TRY_CAST(
            regexp_replace(regexp_replace(text, '^(.{16})( ?[Z+-])', '\1:00\2'), ' ([Z+-])', '\1') AS TIMESTAMPTZ
        )))
END;

CREATE MACRO as_uuid(text) AS
    CASE WHEN regexp_full_match(text, '[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}') THEN lower(text) END;

CREATE MACRO is_uuid(text) AS as_uuid(text) IS NOT NULL;

CREATE MACRO as_json(text) AS CASE WHEN json_valid(text) THEN text END;

CREATE MACRO is_finer_than_microseconds(text) AS
    CASE WHEN strlen(text) > 14 AND contains(text, '.') THEN regexp_matches(text, ':\d\d\.\d{6}0*[1-9]') ELSE false END;
