# A small Rails app in one file. Without its `includes`, /posts makes a query for each author.
require "rails"
require "active_record/railtie"
require "action_controller/railtie"

ENV["DATABASE_URL"] = "sqlite3:#{ENV.fetch("RBSTATS_SCRATCH")}/blog.sqlite3"

class Blog < Rails::Application
  config.root = __dir__
  config.eager_load = config.cache_classes = true
  config.secret_key_base = "only for a benchmark"
  config.logger = Logger.new($stderr, level: :warn)
  config.log_level = :warn
  config.hosts.clear
end
Blog.initialize!
Blog.routes.draw do
  root "pages#authors"
  get "/posts", to: "pages#posts"
end

ActiveRecord::Migration.verbose = false
ActiveRecord::Schema.define do
  create_table(:authors) { |t| t.string :name }
  create_table(:posts) { |t| t.string :title; t.references :author }
end

class Author < ActiveRecord::Base; end

class Post < ActiveRecord::Base
  belongs_to :author
end

Post.transaction do
  25.times { |n| Post.create!(title: "Post #{n}", author: Author.create!(name: "Author #{n}")) }
end

class PagesController < ActionController::Base
  def authors
    render plain: Author.order(:name).map(&:name).join("\n")
  end

  def posts
    posts = Post.includes(:author).order(:id)
    render plain: posts.map { |post| "#{post.title} by #{post.author.name}" }.join("\n")
  end
end

run Blog
