# Reduces readelf's output to the facts on which two correct linkers must agree.
# Addresses, sizes of code, and tags that only locate relocation tables are left out.

function fact(text) {
  if (ignore == "" || text !~ ignore)
    print text
}

BEGIN {
  segment_count = 0
  bookkeeping = "^(NULL|RELA?(SZ|ENT|COUNT)?|PLT(GOT|RELSZ|REL)|JMPREL|TLSDESC_(PLT|GOT))$"
  valued = "^(NEEDED|SONAME|RPATH|RUNPATH|FLAGS|FLAGS_1|FILTER|AUXILIARY|AUDIT|DEPAUDIT)$"
  standard = "^\\.(text|rodata|data|bss|tdata|init_array|fini_array|dynamic|data\\.rel\\.ro)$"
}

/^[A-Z]/ { part = $1 " " $2 }
/Section to Segment mapping/ { part = "mapping" }

part == "ELF Header:" && /^  (Class|Type|Machine|Flags):/ {
  $1 = $1
  fact("header " $0)
}

/Requesting program interpreter/ { fact("interpreter " substr($NF, 1, length($NF) - 1)) }

part == "Program Headers:" && $2 ~ /^0x/ {
  permissions = ""
  for (i = 7; i < NF; i++)
    permissions = permissions $i
  segments[segment_count++] = $1 " " permissions
  fact("segment " $1 " " permissions)
}

part == "mapping" && $1 ~ /^[0-9]+$/ {
  for (i = 2; i <= NF; i++)
    if ($i ~ standard)
      fact("section " $i " in " segments[$1 + 0])
}

part == "Dynamic section" && $1 ~ /^0x/ {
  tag = substr($2, 2, length($2) - 2)
  $1 = $2 = ""
  sub(/^ +/, "")
  if (tag == "NEEDED")
    fact("tag NEEDED " ++needed_count " " $0)
  else if (tag ~ valued)
    fact("tag " tag " " $0)
  else if (tag !~ bookkeeping)
    fact("tag " tag)
}

part == "Symbol table" && $1 ~ /^[0-9]+:$/ && $5 != "LOCAL" {
  sub(/ \([0-9]+\)$/, "")
  gsub(/<OS specific>: /, "OS")
  place = $(NF - 1) ~ /^[0-9]+$/ ? "defined" : $(NF - 1)
  size = place == "defined" && ($4 == "OBJECT" || $4 == "TLS") ? " size " $3 : ""
  fact("symbol " $NF " " $4 " " $5 " " $6 " " place size)
}

part == "Version definition" && /Name:/ { fact("version defined " $NF " " $5) }
part == "Version needs" && /File:/ { library = $5 }
part == "Version needs" && /Name:/ { fact("version needed " library " " $3 " " $5) }
