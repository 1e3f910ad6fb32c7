# Reads the names of Surefire's XML reports. Prints each failure, the counts of each pass, and the total.
# Exits with 1 if a test failed, or if the variable broken is 1.

function attribute(line, name) {
  if (!match(line, " " name "=\"[^\"]*\"")) return ""
  return substr(line, RSTART + length(name) + 3, RLENGTH - length(name) - 4)
}

# Keeps a failure's message and the project's own frames.
function show(line) {
  sub(/^.*<!\[CDATA\[/, "", line)
  sub(/\]\]>.*$/, "", line)
  if (line ~ /^\tat / && (line !~ /io\.respool/ || ++frames > 4)) return
  if (line != "" && ++shown <= 40) print "    " substr(line, 1, 600)
}

{
  pass = $0
  sub(/^\.\//, "", pass)
  sub(/\/.*/, "", pass)
  while ((getline line <$0) > 0) {
    if (line ~ /^  <testcase /) {
      class = attribute(line, "classname")
      test = class "." attribute(line, "name")
      name = pass (match(class, /\(.*\)$/) ? " " substr(class, RSTART) : "")
      if (!(name in run)) names[++passes] = name
      run[name]++
      counted = 0
    } else if (line ~ /^    <skipped/) {
      skipped[name]++
    } else if (line ~ /^    <(failure|error)[ >]/) {
      if (!counted++) failed[name]++
      print "FAILED " test
      failing = 1
      shown = frames = 0
    }
    if (failing) {
      show(line)
      if (line ~ /<\/(failure|error)>|^    <(failure|error) .*\/>$/) failing = 0
    }
  }
  close($0)
}

END {
  for (i = 1; i <= passes; i++) {
    name = names[i]
    printf "%-32s %5d run, %d failed, %d skipped\n", name, run[name], failed[name], skipped[name]
    all_run += run[name]
    all_failed += failed[name]
    all_skipped += skipped[name]
  }
  printf "%d passed, %d failed, %d skipped\n", all_run - all_failed - all_skipped, all_failed, all_skipped
  exit broken || all_failed > 0
}
