# Gitea's API: repositories, issues and pull requests. Agents use <gateway>/gitea as the server's URL.
upstreams:
  gitea:
    url: https://gitea.example.com   # if its ROOT_URL is another, list that under aliases
    headers:
      Authorization: token ${GITEA_TOKEN}
    refuse:                          # they make secrets or grant access
      - ANY /api/v1/admin/{rest*}
      - ANY /api/v1/user/keys/{rest*}
      - ANY /api/v1/users/{user}/tokens/{rest*}
      - ANY /api/v1/repos/{owner}/{repo}/keys/{rest*}
      - ANY /api/v1/repos/{owner}/{repo}/hooks/{rest*}
      - ANY /api/v1/repos/{owner}/{repo}/collaborators/{rest*}
    tools:
      get_version:
        description: The server's version.
        route: GET /api/v1/version
        ambient: true
      get_self:
        description: The account that the gateway acts as.
        route: GET /api/v1/user
        ambient: true
      search_repositories:
        description: Finds repositories by q.
        route: GET /api/v1/repos/search
      search_issues:                 # without it, get_repository would take this path
        description: Finds issues and pull requests by q, in every repository.
        route: GET /api/v1/repos/issues/search
      get_repository:
        description: One repository.
        route: GET /api/v1/repos/{owner}/{repo}
      get_contents:
        description: A file, or the entries of a folder.
        route: GET /api/v1/repos/{owner}/{repo}/contents/{path*}
      list_branches:
        description: The branches of a repository.
        route: GET /api/v1/repos/{owner}/{repo}/branches
      list_commits:
        description: The commits of a repository.
        route: GET /api/v1/repos/{owner}/{repo}/commits
      list_issues:
        description: The issues of a repository.
        route: GET /api/v1/repos/{owner}/{repo}/issues
      get_issue:
        description: One issue.
        route: GET /api/v1/repos/{owner}/{repo}/issues/{index}
      list_comments:
        description: The comments on an issue or a pull request.
        route: GET /api/v1/repos/{owner}/{repo}/issues/{index}/comments
      create_issue:
        description: Opens an issue with a title and a body.
        route: POST /api/v1/repos/{owner}/{repo}/issues
        effect: write
        limit: 30/hour
      update_issue:
        description: Edits, closes or reopens an issue.
        route: PATCH /api/v1/repos/{owner}/{repo}/issues/{index}
        effect: write
      create_comment:
        description: Comments on an issue or a pull request.
        route: POST /api/v1/repos/{owner}/{repo}/issues/{index}/comments
        effect: write
      get_pulls:
        description: The pull requests of a repository, or one.
        route: ["GET /api/v1/repos/{owner}/{repo}/pulls", "GET /api/v1/repos/{owner}/{repo}/pulls/{index}"]
      create_pull:
        description: Opens a pull request from head to base.
        route: POST /api/v1/repos/{owner}/{repo}/pulls
        effect: write
      merge_pull:
        description: Merges a pull request.
        route: POST /api/v1/repos/{owner}/{repo}/pulls/{index}/merge
      delete_repository:
        description: Deletes a repository.
        route: DELETE /api/v1/repos/{owner}/{repo}
        permission: gitea:admin
        resource: "{owner}/{repo}"
