-- The cleaners that `clean` can name, beside DuckDB's own lower and upper, and the forms that `format` can name.

-- The cleaner `trim`: no white space of any kind at either end.
CREATE MACRO trimmed(text) AS CASE
    WHEN ascii(text) BETWEEN 33 AND 126 AND ascii(text[-1]) BETWEEN 33 AND 126 THEN text
    ELSE regexp_replace(text, '^[\s\v\x{85}\pZ\x{200B}\x{FEFF}]+|[\s\v\x{85}\pZ\x{200B}\x{FEFF}]+$', '', 'g')
END;

-- A file's cell: trimmed, with composed accents, and NULL if it is empty.
CREATE MACRO cell(text) AS CASE
    WHEN text = '' THEN NULL
    WHEN strlen(text) = length(text) AND text >= '!' AND text[-1] >= '!' THEN text
    ELSE nullif(nfc_normalize(trimmed(text)), '')
END;

CREATE MACRO squish(text) AS CASE
    WHEN regexp_full_match(text, '[!-~]+( [!-~]+)*') THEN text
    ELSE trim(regexp_replace(text, '[\s\v\x{85}\pZ\x{200B}\x{FEFF}]+', ' ', 'g'), ' ')
END;

-- `word` is in lower case. O'Dennehy and D'Angelo get two capitals, Children's one, and µm none.
CREATE MACRO capitalised(word) AS CASE
    WHEN word[:2] IN ('o''', 'd''', 'l''', 'o’', 'd’', 'l’') AND length(word) > 3 THEN upper(word[:3]) || word[4:]
    WHEN word[1] IN ('µ', 'ß') THEN word
    ELSE upper(word[1]) || word[2:]
END;

CREATE MACRO kept_case(word, keep) AS keep[list_position(list_transform(keep, lambda _sp_kept: lower(_sp_kept)), word)];

-- A capital starts each run of letters and digits. The words in `keep` are spelled as they are there.
CREATE MACRO title(text, keep := []::VARCHAR[]) AS CASE
    WHEN len(keep) = 0 AND regexp_full_match(text, '[A-Z][a-z]*( [A-Z][a-z]*)*') THEN text
    WHEN len(keep) = 0 AND regexp_full_match(text, '[A-Za-z0-9 ]*') THEN
        array_to_string(list_transform(string_split(lower(text), ' '), lambda _sp_word: upper(_sp_word[1]) || _sp_word[2:]), ' ')
    ELSE array_to_string(list_transform(string_split(lower(text), ' '), lambda _sp_word: coalesce(
        kept_case(_sp_word, keep),
        CASE WHEN regexp_full_match(_sp_word, '[a-z0-9]*') THEN upper(_sp_word[1]) || _sp_word[2:] END,
        array_to_string(list_transform(
            regexp_extract_all(_sp_word, '(?s)[\pL\pM\pN]+(?:[''’][\pL\pM]+)*|.'),
            lambda _sp_part: coalesce(kept_case(_sp_part, keep), capitalised(_sp_part))
        ), '')
    )), ' ')
END;

CREATE MACRO is_email(text) AS strlen(text) <= 254 AND regexp_full_match(
    text,
    '[^\x00- \x7f-\xa0"(),.:;<>@\[\\\]]+(\.[^\x00- \x7f-\xa0"(),.:;<>@\[\\\]]+)*'
    || '@([^\x00-/:-@\[-`{-\xa0]+(-+[^\x00-/:-@\[-`{-\xa0]+)*\.)+([^\x00-@\[-`{-\xa0]{2,}|xn--[a-z0-9-]+)'
);

CREATE MACRO is_url(text) AS regexp_full_match(
    text,
    '(?i)(https?|ftps?)://([^\s/?#@]+@)?([^\x00-,./:-@\[-^`{-\xa0]+(\.[^\x00-,./:-@\[-^`{-\xa0]+)*\.?|\[[0-9a-f:.]+\])'
    || '(:\d{1,5})?([/?#][^\x00- <>"]*)?'
);
