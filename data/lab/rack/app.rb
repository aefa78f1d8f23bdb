# A small Rack app, written to run unchanged on Ruby 2.5 to 4.0.
require "erb"
require "json"

class App
  PAGE = ERB.new(<<~HTML)
    <table><% rows.each do |row| %>
      <tr><td><%= row[:id] %></td><td><%= ERB::Util.h(row[:title]) %></td></tr>
    <% end %></table>
  HTML
  PAGE.def_method(self, "render(rows)")
  LEAKED = []
  SAMPLED = [] # A cache, which never holds more than 2,000 rows.

  def call(env)
    body =
      case env["PATH_INFO"]
      when "/" then "ok"
      when "/cpu" then page(2000)
      when "/io" then sleep(0.02) && page(200) # As if waiting for a database.
      when "/page" then page(200).tap { |html| LEAKED << html if ENV["LEAK"] }
      when "/export" then export(2000)
      when "/_lab/gc_stat" then JSON.generate(GC.stat)
      when "/_lab/collected" then GC.start || JSON.generate(GC.stat)
      when "/_lab/ruby" then RUBY_VERSION
      when "/_lab/leaked" then LEAKED.size.to_s
      when "/_lab/server" then env["SERVER_SOFTWARE"].to_s
      else return [404, { "Content-Length" => "0" }, []]
      end
    [200, { "Content-Type" => "text/html", "Content-Length" => body.bytesize.to_s }, [body]]
  end

  private

  def page(count)
    rows = Array.new(count) { |id| { id: id, title: "Issue <#{id * 7919 % 1000}> & more" } }
    render(rows.sort_by { |row| row[:title] })
  end

  # Fragments the heap. Nearly all of the rows die, but the few that are cached lie among them,
  # and Ruby cannot give back a page of slots while one object lives on it.
  def export(count)
    sheets = Array.new(count) { Array.new(200) { |id| "Row #{id}" } }
    sheets.each_with_index { |rows, number| SAMPLED[number] = rows.first }
    "#{count} sheets"
  end
end
