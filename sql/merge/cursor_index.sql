-- The key and cursor of each source row that staging holds as it stands, or of those that have changed lately.
-- Rejected rows are left out, so that the next run misses them and reads them again.
SELECT {{ key | names }}, _sp_cursor, _sp_mark FROM {{ rest }}
UNION ALL
SELECT {{ key | names }}, _sp_cursor, _sp_mark FROM just_read ANTI JOIN failures USING (_sp_row)
