-- Cuts the rejected rows, in their order, into stretches that can each be sorted in memory.
SELECT _sp_row, (row_number() OVER (ORDER BY _sp_file, _sp_line, _sp_row) - 1) // getvariable('stretch_rows') AS stretch
FROM landed
SEMI JOIN failures USING (_sp_row)
