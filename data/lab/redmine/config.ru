require "/usr/share/redmine/config/environment"

text = ->(body) { [200, { "Content-Type" => "text/plain" }, [body]] }
map("/_lab/gc_stat") { run ->(_) { text.(GC.stat.to_json) } }
map("/_lab/collected") { run ->(_) { text.(GC.start || GC.stat.to_json) } }
map("/_lab/yjit") { run ->(_) { text.(RubyVM::YJIT.enabled? ? "on" : "off") } }
map("/_lab/pool") { run ->(_) { text.(ActiveRecord::Base.connection_pool.size.to_s) } }
run Rails.application
