# Fills an empty Redmine with five public projects of generated text, the same every time.
ActionMailer::Base.perform_deliveries = false
Setting.notified_events = []
Redmine::DefaultData::Loader.load("en") if Redmine::DefaultData::Loader.no_data?
Setting.rest_api_enabled = "1"
Setting.login_required = "0"

dice = Random.new(1)
WORDS = %w[cache query index thread queue heap socket parser layout timeout upload filter].freeze
sentence = ->(length) { Array.new(length) { WORDS.sample(random: dice) }.join(" ").capitalize }
text = ->(count) { Array.new(count) { "#{sentence.(30)} *#{sentence.(2)}*." }.join("\n\n") }
author = User.current = User.find_by!(admin: true)

Project.transaction do
  1.upto(5) do |number|
    project = Project.create!(name: "Project #{number}", identifier: "p#{number}", is_public: true,
                              description: text.(1), trackers: Tracker.all)
    60.times do
      issue = Issue.create!(project: project, author: author, subject: sentence.(5),
                            description: text.(2), tracker: Tracker.sorted.to_a.sample(random: dice))
      dice.rand(4).times { Journal.create!(journalized: issue, user: author, notes: text.(1)) }
    end
    page = WikiPage.new(wiki: project.reload.wiki, title: "Wiki")
    page.save_with_content(WikiContent.new(text: "h1. Wiki\n\n#{text.(8)}", author: author))
  end
end
