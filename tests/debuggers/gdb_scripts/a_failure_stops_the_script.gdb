# Quotes are optional, backslashes are literal, and an error ends the script.
run crash 2>/dev/null
echo ---\n
fr-dump net --grep a\ssent\s1
fr-dump "n(e|o)t" --grep 'beta sent 2'
fr-dump MIAN
echo not reached\n
